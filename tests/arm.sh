#!/usr/bin/env bash
# Cross-compiles for aarch64, runs the C tests under qemu-user, and looks for NEON in the hot loops.
set -euo pipefail
cd "$(dirname "$0")/.."
triple=aarch64-linux-gnu
folder=build/aarch64

cmake -B $folder -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DACLNN_C_TESTS=ON \
    -DACLNN_WERROR=ON -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=$triple-gcc "-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64;-L;/usr/$triple"
ninja -C $folder --quiet
ctest --test-dir $folder --parallel "$(nproc)" --output-on-failure

hot_loops=(
    {add,mul,div,relu,addcdiv_scalar,threshold_backward_scalar}_{float,f16,bf16}
    is_inf_float le_float select_{2,4}
    {cosh,exp,tanh,silu,rsqrt,logaddexp,gelu_tanh,gelu_tanh_backward,mse_loss}_float
    {f32_f16,f16_f32,f32_bf16,bf16_f32}_fast sum_{float,f16,bf16}_{along,across} argmax_float_along
    {softmax,log_softmax}_float layer_norm layer_norm_backward pixel_map maxima_f32 means_f32
    tall_4 one_{float,f16,bf16} uniform_floats
)
declare -A vectorised
while read -r name; do vectorised[$name]=1; done < <(
    $triple-objdump -d --no-show-raw-insn $folder/libopapi.so | awk '
        /^[0-9a-f]+ <.*>:$/ { name = $2; gsub(/[<>:]|\..*/, "", name) }
        $2 !~ /^(mov|mvni|dup|ld|st)/ && $3 ~ /^v[0-9]+\.(2d|4s|8h|4h|16b)/ { print name }' | uniq)
for name in "${hot_loops[@]}"; do
    [ -n "${vectorised[$name]:-}" ] || { echo "$name has no NEON arithmetic." >&2; exit 1; }
done
echo "All ${#hot_loops[@]} hot loops use NEON."
