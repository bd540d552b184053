# Each environment has only its own compiler.
conda() {
    case "$*" in
    "activate vitis-ai-caffe") program=vai_c_caffe ;;
    "activate vitis-ai-tensorflow") program=vai_c_tensorflow ;;
    "activate vitis-ai-tensorflow2") program=vai_c_tensorflow2 ;;
    "activate vitis-ai-pytorch") program=vai_c_xir ;;
    *) echo "Could not find conda environment: $2"; return 1 ;;
    esac
    eval "$program() { bash \"\$STANDINS/container/compile\" $program \"\$@\"; }"
}
