kindling_add_part(autograd SOURCES src/*.cpp src/rules/*.cpp USES tensor)
