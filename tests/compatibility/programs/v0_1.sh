# A script against the command line of 0.1. It must never be edited.
set -eu
input="--input=@$1/input.npy" expected="--expected-output=@$1/expected.npy"

tensmith compile "$1/network.onnx" -o m.tsm --target=cpu --target=portable --precision=f32 \
  --export-parameters=w.safetensors
tensmith params convert w.safetensors -o w.irpa --quiet
tensmith params dump w.irpa --types
tensmith inspect m.tsm --json
tensmith run m.tsm --parameters=w.irpa "$input" "$expected" --atol=1e-3 --rtol=0 --output=@y.npy \
  --function=main --device=cpu --threads=2
tensmith-runtime run "$1/portable.tsm" "$input" --expected-output=@y.npy --atol=1e-3 \
  --portable-only --max-bytes=1000000 --max-steps=100000000
tensmith benchmark "$1/x86-64.tsm" "$input" --benchmark_min_time=1x --benchmark_format=json
tensmith verify "$1/network.onnx" "$input"
tensmith devices --targets
test "$(tensmith run "$1/counter.tsm" --input='2xi32=1 20')" = "result0=2xi32=1 20"
echo passed
