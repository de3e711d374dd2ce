# libptsynth.so and libptsynth.a. Both show only the ptsynth_* symbols.
add_library(ptsynth_shared SHARED $<TARGET_OBJECTS:ptsynth_api>)
target_link_libraries(ptsynth_shared PRIVATE ptsynth_core)
target_link_options(ptsynth_shared PRIVATE
	LINKER:--version-script=${PROJECT_SOURCE_DIR}/api/ptsynth.map)
set_target_properties(ptsynth_shared PROPERTIES
	EXPORT_NAME ptsynth VERSION ${PROJECT_VERSION} SOVERSION 0
	LINK_DEPENDS ${PROJECT_SOURCE_DIR}/api/ptsynth.map)
add_library(ptsynth::ptsynth ALIAS ptsynth_shared)

# An archive of many objects has to show their inner names, such as table_add, which could clash
# with the caller's. So they are linked into one first. libiberty, always static, goes in too.
add_custom_command(OUTPUT ptsynth.o
	COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ptsynth.o $<TARGET_OBJECTS:ptsynth_api>
		$<TARGET_FILE:ptsynth_core> ${PTSYNTH_LIBRARY_iberty}
	COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=ptsynth_* ptsynth.o
	DEPENDS ptsynth_core COMMAND_EXPAND_LISTS VERBATIM)
add_library(ptsynth_static STATIC ptsynth.o)
set(PTSYNTH_STATIC_NEEDS ${PTSYNTH_LIBRARIES} pthread)
list(REMOVE_ITEM PTSYNTH_STATIC_NEEDS iberty)
target_link_libraries(ptsynth_static INTERFACE ${PTSYNTH_STATIC_NEEDS})
set_target_properties(ptsynth_static PROPERTIES EXPORT_NAME static)
add_library(ptsynth::static ALIAS ptsynth_static)

foreach(library ptsynth_shared ptsynth_static)
	set_target_properties(${library} PROPERTIES OUTPUT_NAME ptsynth LINKER_LANGUAGE C)
	target_include_directories(${library} INTERFACE
		$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
