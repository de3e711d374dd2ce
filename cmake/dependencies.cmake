# Sets PTSYNTH_DEPENDENCIES to the libraries that the product links to.
find_package(Threads REQUIRED)
set(PTSYNTH_DEPENDENCIES Threads::Threads)
set(PTSYNTH_LIBRARIES dw elf z zstd ipt Zydis iberty)
foreach(name ${PTSYNTH_LIBRARIES})
	find_library(PTSYNTH_LIBRARY_${name} ${name} REQUIRED)
	list(APPEND PTSYNTH_DEPENDENCIES ${PTSYNTH_LIBRARY_${name}})
endforeach()
