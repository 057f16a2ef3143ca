kindling_add_part(tensor SOURCES src/*.cpp src/decompositions/*.cpp src/ops/*.cpp src/files/*.cpp)
target_link_libraries(kindling_tensor PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
