#include "ops/shapes/schemas.h"

namespace headrace {

void add_codec_ops(OpRegistry& ops);
void add_color_ops(OpRegistry& ops);
void add_geometry_ops(OpRegistry& ops);
void add_patch_ops(OpRegistry& ops);
void add_split_decoder_ops(OpRegistry& ops);

void add_image_ops(OpRegistry& ops) {
  add_codec_ops(ops);
  add_color_ops(ops);
  add_geometry_ops(ops);
  add_patch_ops(ops);
  add_split_decoder_ops(ops);
}

}  // namespace headrace
