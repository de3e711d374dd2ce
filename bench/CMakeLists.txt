add_executable(ptsynth-bench-libipt libipt_blocks.c)
target_link_libraries(ptsynth-bench-libipt ptsynth_core)
