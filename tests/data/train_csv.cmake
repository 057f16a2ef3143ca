# The example PROGRAM learns a class and a number, and from its checkpoint alone predicts them for a file that has
# another form, other columns and only some of the categories.
set(prices "id,fruit,kilos,price,size\n")
set(fruits apple fig plum)
foreach(row RANGE 1 200)
  math(EXPR code "${row} % 3")
  math(EXPR kilos "${row} % 10")
  math(EXPR price "1000 + 200 * ${code} + 10 * ${kilos}")
  list(GET fruits ${code} fruit)
  set(size small)
  if(kilos GREATER 4)
    set(size large)
  endif()
  string(APPEND prices "item ${row},${fruit},${kilos},${price},${size}\n")
endforeach()
file(WRITE ${FOLDER}/prices.csv "${prices}")
file(WRITE ${FOLDER}/new.csv "Kilos;Fruit\r\n1,5;plum\r\n8,5;fig\r\n")

function(expect_predictions target ignored pattern)
  set(checkpoint ${FOLDER}/${target}.safetensors)
  execute_process(COMMAND ${PROGRAM} ${FOLDER}/prices.csv --target ${target} --ignore ${ignored} --min-score 95
                          --output ${checkpoint} COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${PROGRAM} ${FOLDER}/new.csv --predict ${checkpoint}
                  OUTPUT_VARIABLE predictions COMMAND_ERROR_IS_FATAL ANY)
  if(NOT predictions MATCHES "${pattern}")
    message(FATAL_ERROR "The predictions of ${target} are\n${predictions}and should match\n${pattern}")
  endif()
endfunction()

expect_predictions(size price "^small\nlarge\n$")
expect_predictions(price size "^14[0-2][0-9][.0-9]*\n12[7-9][0-9][.0-9]*\n$")  # 1415 and 1285, within 15
