# The example PROGRAM tells the species of 95% of the penguins that it has not seen, whatever the seed.
set(shared ../shared)
if(DEFINED ENV{KINDLING_SHARED})
  set(shared $ENV{KINDLING_SHARED})
endif()
cmake_path(APPEND ROOT ${shared} data penguins.csv OUTPUT_VARIABLE penguins)
if(NOT EXISTS ${penguins})
  message("set KINDLING_SHARED to the folder that holds data/penguins.csv")
  return()
endif()

foreach(seed 1 2 3)
  execute_process(COMMAND ${PROGRAM} ${penguins} --target species --seed ${seed} --min-score 95
                  COMMAND_ERROR_IS_FATAL ANY)
endforeach()
