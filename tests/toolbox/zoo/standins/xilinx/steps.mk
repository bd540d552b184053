# Like Avnet's, each step is skipped when its output exists, even in part.
PLATFORM = $(BOARD)_base
P = $(PLATFORM)_$(subst .,_,$(PETALINUX_VER))
XSA = ../hdl/projects/$(P)/$(PLATFORM).xsa
LINUX = ../petalinux/projects/$(P)
SYSROOT = pfm_def/$(BOARD)/consolidated/sysroot/sysroots/cortexa72-cortexa53-xilinx-linux
PFM = platform_repo/$(PLATFORM)
LINKED = projects/$(P)_dpu/prj/Vitis/binary_container_1
VAI = projects/cache/Vitis-AI-v2.0

xsa:
	[ -e $(XSA) ] || { ls ../bdf/README ../hdl/README && vivado -mode batch $(XSA); }
plnx:
	[ -e $(LINUX).bsp ] || petalinux-create --type project $(LINUX)
sysroot:
	source /dev/null
	[ -e $(SYSROOT) ] || petalinux-package --sysroot $(SYSROOT)
pfm:
	[ -e $(PFM) ] || xsct -sdx $(LINUX)/images/linux/rootfs.ext4 $(PFM)
dpu:
	ls $(VAI)/dsa/DPU-TRD/README
	[ -e $(LINKED)/sd_card.img ] || v++ -p $(PFM)/$(PLATFORM).xpfm $(LINKED)
zoo:
	ls $(VAI)/docker_run.sh $(VAI)/setup/docker $(VAI)/models/AI-Model-Zoo/model-list
	mkdir -p projects/$(P)_zoo && echo script >projects/$(P)_zoo/compile_modelzoo.sh
cleanxsa:
	rm -rf $(dir $(XSA))
cleanplnx:
	rm -rf $(LINUX) $(LINUX).bsp
cleansysroot:
	rm -rf $(SYSROOT)
cleanpfm:
	rm -rf $(PFM)
