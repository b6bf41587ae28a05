nyala_layer(web USES client service rpc auth cluster node catalog disk column runtime os base
    PACKAGES libmicrohttpd zlib jansson)

include(${PROJECT_SOURCE_DIR}/cmake/Uplot.cmake)

# nyala_asset(NAME FILE...): /assets/NAME is these files of assets/, joined as Embed.cmake says.
macro(nyala_asset name)
    set(files ${ARGN})
    list(TRANSFORM files PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/assets/ REGEX "^[^/]")
    list(APPEND asset_files ${files})
    list(JOIN files "," files)
    list(APPEND assets ${name}=${files})
endmacro()

nyala_asset(icon.svg icon.svg)
nyala_asset(page.css ${UPLOT_DIR}/dist/uPlot.min.css page.css menu.css dashboard.css tracing.css)
nyala_asset(theme.js theme.js)
nyala_asset(page.js dom.js page.js)
nyala_asset(tracing.js dom.js tracing.js)
nyala_asset(dashboard.js ${UPLOT_DIR}/dist/uPlot.iife.min.js dom.js units.js samples.js chart.js overview.js picker.js
            dashboard.js)

list(JOIN assets "|" assets)
add_custom_command(OUTPUT assets.c
    COMMAND ${CMAKE_COMMAND} -DASSETS=${assets} -DOUTPUT=assets.c -P ${CMAKE_CURRENT_SOURCE_DIR}/Embed.cmake
    DEPENDS Embed.cmake ${asset_files}
    COMMENT "Embedding the pages' assets"
    VERBATIM)
target_sources(ny_web PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.c)
