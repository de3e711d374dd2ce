# Adding a test is adding a file: unit/NAME_test.c for cmocka, cli/test_NAME.py for unittest.
find_library(PTSYNTH_LIBRARY_cmocka cmocka REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
foreach(source ${unit_tests})
	get_filename_component(name ${source} NAME_WE)
	add_executable(${name} ${source})
	set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
	target_link_libraries(${name} ptsynth_core ptsynth_hardware ${PTSYNTH_LIBRARY_cmocka})
	add_test(NAME unit/${name} COMMAND ${name})
endforeach()

file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(source ${cli_tests})
	get_filename_component(name ${source} NAME_WE)
	add_test(NAME cli/${name} COMMAND Python3::Interpreter -B support.py ${name}
		WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cli)
	set_tests_properties(cli/${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
		"PTSYNTH_BUILD=${PROJECT_BINARY_DIR};PTSYNTH_SHARED=${PTSYNTH_SHARED_DIR};PTSYNTH_SANITIZE=${PTSYNTH_SANITIZE}")
endforeach()
