find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
find_program(OPENSSL openssl REQUIRED)

set(certificate ${CMAKE_CURRENT_BINARY_DIR}/certificate.pem)
set(key ${CMAKE_CURRENT_BINARY_DIR}/key.pem)
add_custom_command(OUTPUT ${certificate} ${key}
  COMMAND ${OPENSSL} genpkey -algorithm ed25519 -out ${key}
  COMMAND ${OPENSSL} req -x509 -key ${key} -out ${certificate} -days 3650
          -subj /CN=test -addext subjectAltName=IP:127.0.0.1)

limiter_test(client_test SOURCES client_test.cc tls_test.cc ${certificate}
             LIBRARIES limiter_client limiter_sandbox PkgConfig::httplib)
target_compile_definitions(client_test PRIVATE
  CERTIFICATE="${certificate}" PRIVATE_KEY="${key}")
