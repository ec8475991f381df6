iolens_module(source source query alerts proto_service)
iolens_module(render render query alerts proto_status nlohmann_json::nlohmann_json)
iolens_module(commands commands source render)

add_executable(iolens main.cpp flags.cpp)
target_link_libraries(iolens PRIVATE commands CLI11::CLI11)
target_precompile_headers(iolens REUSE_FROM common_headers)
