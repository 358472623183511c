# Fails if OBJECT, compiled for ISA, defines a symbol that another instruction set's code could share.

execute_process(COMMAND ${NM} --defined-only --extern-only ${OBJECT} OUTPUT_VARIABLE listing
                COMMAND_ERROR_IS_FATAL ANY)
if(NOT listing MATCHES "for_${ISA}12kernel_table")
  message(FATAL_ERROR "${OBJECT} does not export the kernel table of ${ISA}")
endif()
# The two exceptions are the compiler's own, for noexcept, and hold no vector instruction.
string(REGEX REPLACE "[^\n]*(for_${ISA}|DW.ref.__gxx_personality_v0|__clang_call_terminate)[^\n]*\n" ""
                     shared "${listing}")
# Constant data is the same in every object.
string(REGEX REPLACE "[0-9a-f]+ [uV] [^\n]*\n" "" shared "${shared}")
if(shared)
  message(FATAL_ERROR "Outside namespace for_${ISA}; make these WEFT_INLINE:\n${shared}")
endif()
