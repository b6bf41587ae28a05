# cmake -DASSETS=NAME=FILE,FILE|NAME=... -DOUTPUT=FILE -P Embed.cmake: writes the C behind pages/assets.h.
#
# An asset is its files, joined. Apache Knox cannot follow one module's import of another, so a script's modules are
# listed in order, and lose their import lines and the word export. They then share one scope.
set(type_css "text/css; charset=utf-8")
set(type_js "text/javascript; charset=utf-8")
set(type_svg "image/svg+xml")

string(REPLACE "|" ";" assets "${ASSETS}")
foreach(asset IN LISTS assets)
    string(REGEX MATCH "^([^=]+\\.([a-z]+))=(.*)$" ignored "${asset}")
    set(name ${CMAKE_MATCH_1})
    set(type "${type_${CMAKE_MATCH_2}}")
    string(REPLACE "," ";" files "${CMAKE_MATCH_3}")
    set(text "")
    foreach(file IN LISTS files)
        file(READ ${file} part)
        string(REGEX REPLACE "\nimport [^;]*;" "" part "${part}")
        string(REPLACE "\nexport " "\n" part "${part}")
        string(APPEND text "${part}\n")
    endforeach()
    string(HEX "${text}" bytes)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(MAKE_C_IDENTIFIER ${name} array)
    string(APPEND arrays "static const uint8_t ${array}[] = {${bytes}};\n")
    string(APPEND rows "    {\"${name}\", \"${type}\", {${array}, sizeof ${array}}},\n")
endforeach()

string(SHA256 version "${arrays}")
string(SUBSTRING ${version} 0 12 version)
file(WRITE ${OUTPUT} "#include \"web/pages/assets.h\"\n\n${arrays}\nconst ny_asset ny_assets[] = {\n${rows}    {0},\n};\n"
                     "const char ny_assets_version[] = \"${version}\";\n")
