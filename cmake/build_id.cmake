# Writes OUTPUT, a C file that names this build by a hash of the files under SOURCE.
file(GLOB_RECURSE files RELATIVE ${SOURCE} ${SOURCE}/*.c ${SOURCE}/*.h)
foreach(name ${files})
  file(SHA256 ${SOURCE}/${name} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 digest "${digests}")
string(SUBSTRING ${digest} 0 10 id)
file(WRITE ${OUTPUT} "const char build_id[] = \"${id}\";\n")
