# Builds the examples against an installed ptsynth or, given -DPTSYNTH_GIT=URL, one that it fetches.
cmake_minimum_required(VERSION 3.18)
project(ptsynth_examples C)

if(PTSYNTH_GIT)
	include(FetchContent)
	FetchContent_Declare(ptsynth GIT_REPOSITORY ${PTSYNTH_GIT} GIT_TAG HEAD)
	FetchContent_MakeAvailable(ptsynth)
else()
	find_package(ptsynth 0.1 REQUIRED)
endif()

add_executable(count_instructions count_instructions.c)
target_link_libraries(count_instructions ptsynth::ptsynth)

add_executable(slowest_loads slowest_loads.c)
target_link_libraries(slowest_loads ptsynth::static)
