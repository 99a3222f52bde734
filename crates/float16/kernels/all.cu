// One module holds every kernel. Each file here has its callers in the file of its name in src/kernels.

#include "attention.cuh"
#include "decoding.cuh"
#include "rows.cuh"
