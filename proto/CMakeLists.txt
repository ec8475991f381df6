# iolens_proto(TARGET NAME [GRPC]): a library generated from iolens/v1/NAME.proto.
function(iolens_proto target name)
  set(stem ${IOLENS_GENERATED}/iolens/v1/${name})
  set(outputs ${stem}.pb.cc ${stem}.pb.h)
  if(ARGN STREQUAL GRPC)
    list(APPEND outputs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
    set(plugin --grpc_out=${IOLENS_GENERATED} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
  endif()
  add_custom_command(OUTPUT ${outputs}
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${IOLENS_GENERATED} ${plugin}
            iolens/v1/${name}.proto
    DEPENDS iolens/v1/${name}.proto)
  add_library(${target} STATIC ${outputs})
  target_compile_options(${target} PRIVATE -w)
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
endfunction()

iolens_proto(proto_profile profile)
iolens_proto(proto_pprof pprof)
iolens_proto(proto_status status)
iolens_proto(proto_alert alert)
target_link_libraries(proto_alert PUBLIC proto_profile)
iolens_proto(proto_service service GRPC)
target_link_libraries(proto_service PUBLIC proto_alert proto_status PkgConfig::grpc)
