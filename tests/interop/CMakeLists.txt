add_executable(interop_chat chat.c)
target_link_libraries(interop_chat PRIVATE openarmature_static)

add_executable(render_templates render_templates.c)
target_include_directories(render_templates PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(render_templates PRIVATE openarmature_static)

add_executable(interop_export export.c)
target_link_libraries(interop_export PRIVATE openarmature_static)
