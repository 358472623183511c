weft_program(weft-cli SOURCES cli/main.cpp LIBRARIES weft::model weft::dispatch)
set_target_properties(weft-cli PROPERTIES OUTPUT_NAME weft)

weft_program(example-matmul SOURCES matmul.cpp LIBRARIES weft::weft)
weft_program(example-custom-kernel SOURCES custom_kernel.cpp LIBRARIES weft::dispatch)
weft_program(example-classify SOURCES classify.cpp LIBRARIES weft::model weft::dispatch)
