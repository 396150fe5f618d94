if(CMAKE_CROSSCOMPILING_EMULATOR)
  add_compile_definitions(EMULATED)
endif()

# Each file is one test program.
file(GLOB programs CONFIGURE_DEPENDS *.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(test_${name} ${source})
  target_link_libraries(test_${name} PRIVATE hccl Threads::Threads m)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endforeach()
target_sources(test_footprints PRIVATE ../../csrc/common/footprint.c ../../csrc/common/interval.c)

# The build folder is in no site directory, where libzmq would be found beside it.
if(NOT CMAKE_CROSSCOMPILING)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import zmq; print(zmq.__path__[0], end='')"
                  OUTPUT_VARIABLE pyzmq ERROR_QUIET)
  file(GLOB libzmq ${pyzmq}/../pyzmq.libs/libzmq-*)
  if(libzmq)
    set_property(TEST collectives PROPERTY ENVIRONMENT ACLNN_SHIM_ZMQ=${libzmq})
  endif()
endif()
