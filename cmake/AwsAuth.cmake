# Builds aws-c-auth, which signs requests and finds AWS credentials, with the libraries that it needs, as lakewake_aws.
# Debian 12 lacks them, so they come from AWS's own source package. Their CMake files take longer to run than the
# sources take to compile, and mostly tell systems apart, so this file names the sources for Linux itself.

unpack_source_package(awscrt awscrt 0.38.3 0c9ba8bcd504aec7a7fd1dadd7055e832ef5d9306896954c14ed36814a4a4e91
                      "*/crt/aws-c-*/include/*" "*/crt/aws-c-*/source/*" "*/crt/s2n/*")
set(crt ${awscrt}/crt)

set(aws_folders
    aws-c-auth/source aws-c-cal/source aws-c-cal/source/shared aws-c-cal/source/unix aws-c-common/source
    aws-c-common/source/arch/generic aws-c-common/source/external aws-c-common/source/linux aws-c-common/source/posix
    aws-c-compression/source aws-c-http/source aws-c-io/source aws-c-io/source/linux aws-c-io/source/posix
    aws-c-io/source/s2n aws-c-io/source/socks5 aws-c-sdkutils/source)
list(TRANSFORM aws_folders REPLACE ".+" "${crt}/\\0/*.c")
file(GLOB aws_sources ${aws_folders})
set(cbor ${crt}/aws-c-common/source/external/libcbor)
file(GLOB_RECURSE cbor_sources ${cbor}/*.c)
list(FILTER aws_sources EXCLUDE REGEX "/(ed25519_noop|s2n_apple_keychain|websocket[a-z_]*)\\.c$")
file(GLOB_RECURSE s2n_sources ${crt}/s2n/crypto/*.c ${crt}/s2n/error/*.c ${crt}/s2n/stuffer/*.c ${crt}/s2n/tls/*.c
     ${crt}/s2n/utils/*.c)

block()
  set(AWS_HAVE_GCC_OVERFLOW_MATH_EXTENSIONS ON)
  set(AWS_HAVE_GCC_INLINE_ASM ON)
  set(AWS_HAVE_POSIX_LARGE_FILE_SUPPORT ON)
  set(AWS_HAVE_LINUX_IF_LINK_H ON)
  configure_file(${crt}/aws-c-common/include/aws/common/config.h.in aws/include/aws/common/config.h)
endblock()

# What s2n's own probes find on Linux with OpenSSL 3.0.
set(s2n_features
    S2N_BUILD_RELEASE=1 S2N_ATOMIC_SUPPORTED=1 S2N_CLOEXEC_SUPPORTED=1 S2N_CLOEXEC_XOPEN_SUPPORTED=1
    S2N_CLONE_SUPPORTED=1 S2N_FEATURES_AVAILABLE=1 S2N_LIBCRYPTO_SUPPORTS_ASN1_STRING_GET0_DATA=1
    S2N_LIBCRYPTO_SUPPORTS_EVP_MD5_SHA1_HASH=1 S2N_LIBCRYPTO_SUPPORTS_EVP_MD_CTX_SET_PKEY_CTX=1
    S2N_LIBCRYPTO_SUPPORTS_FLAG_NO_CHECK_TIME=1 S2N_LIBCRYPTO_SUPPORTS_GET0_CHAIN=1
    S2N_LIBCRYPTO_SUPPORTS_PRIVATE_RAND=1 S2N_LIBCRYPTO_SUPPORTS_PROVIDERS=1 S2N_LIBCRYPTO_SUPPORTS_RSA_PSS_SIGNING=1
    S2N_LIBCRYPTO_SUPPORTS_SHAKE=1 S2N_LIBCRYPTO_SUPPORTS_X509_STORE_LIST=1)
set_source_files_properties(${s2n_sources} PROPERTIES COMPILE_DEFINITIONS "${s2n_features}"
                            COMPILE_OPTIONS "-include;${crt}/s2n/utils/s2n_prelude.h")
set_source_files_properties(${aws_sources} PROPERTIES COMPILE_DEFINITIONS
  "USE_S2N;AWS_S2N_INSOURCE_PATH;AWS_ENABLE_EPOLL;CJSON_HIDE_SYMBOLS;INTEL_NO_ITTNOTIFY_API;AWS_AFFINITY_METHOD=AWS_AFFINITY_METHOD_NONE")

add_library(lakewake_aws STATIC ${aws_sources} ${cbor_sources} ${s2n_sources})
# No data passes through this code, so neither optimising nor sanitizing it repays the time.
target_compile_options(lakewake_aws PRIVATE -std=gnu99 -O0 -g0 -w -fno-sanitize=all -DNDEBUG)
target_include_directories(lakewake_aws PRIVATE ${cbor} ${crt}/s2n ${crt}/s2n/api)
target_include_directories(lakewake_aws SYSTEM PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/aws/include>)
foreach(library auth cal common compression http io sdkutils)
  target_include_directories(lakewake_aws SYSTEM PUBLIC $<BUILD_INTERFACE:${crt}/aws-c-${library}/include>)
endforeach()
target_link_libraries(lakewake_aws PUBLIC OpenSSL::Crypto PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
