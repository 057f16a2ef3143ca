kindling_add_part(backends SOURCES src/*.cpp capture/*.cpp cpu/*.cpp USES tensor)
