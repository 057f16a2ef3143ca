kindling_add_part(nn SOURCES src/*.cpp src/data/*.cpp src/distributed/*.cpp src/optim/*.cpp src/train/*.cpp
  USES tensor backends autograd)
