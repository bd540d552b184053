# Stands in for the file that Kria-PYNQ's installer writes. Like that one, it needs bash.
_root=${BASH_SOURCE[0]%/etc/profile.d/*}
export VIRTUAL_ENV=$_root/usr/local/share/pynq-venv
export PATH=$VIRTUAL_ENV/bin:$PATH
export PYNQ_JUPYTER_NOTEBOOKS=$_root/root/jupyter_notebooks
export BOARD=$(<"$_root/etc/xocl.txt")
export XILINX_XRT=/usr
# PYNQ's device-tree overlay, which brings the zocl driver.
_overlay=$_root/sys/kernel/config/device-tree/overlays/pynq
_zocl=$_root/sys/bus/platform/devices/axi:zyxclmm_drm
if [[ ${USER:-root} = root && ! -e $_overlay ]]; then
    mkdir -p "$_overlay" "$_zocl" && echo applied >"$_overlay/status"
    [[ -e $_zocl/kds_numcus ]] || { echo 0 >"$_zocl/kds_numcus"; : >"$_zocl/kds_custat_raw"; }
fi
unset _root _overlay _zocl
