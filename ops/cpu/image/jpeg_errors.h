#pragma once

#include <array>
#include <cstdio>  // which jpeglib.h needs

#include <jpeglib.h>

#include "core/fail.h"

namespace headrace::cpu {

/// Has libjpeg throw its errors and keep its warnings to itself.
inline jpeg_error_mgr* throwing_jpeg_errors(jpeg_error_mgr& errors) {
  jpeg_std_error(&errors);
  errors.error_exit = [](j_common_ptr codec) {
    std::array<char, JMSG_LENGTH_MAX> message{};
    codec->err->format_message(codec, message.data());
    reject("cannot {} the JPEG: {}", codec->is_decompressor ? "decode" : "encode", message.data());
  };
  errors.emit_message = [](j_common_ptr /*codec*/, int /*level*/) {};
  return &errors;
}

}  // namespace headrace::cpu
