/* aclnnGroupedMatmulV3 is not provided. llama.cpp includes this header, and does not call it.
 * A spec of that operator would generate the header, and this file must then go. */
#include "aclnn/aclnn_base.h"
