# The top of Avnet's vitis repository, in outline: a make within a make, with no SHELL set.
u96v2_sbc uz7ev_evcc uz3eg_iocc:
	$(MAKE) -f steps.mk BOARD=$@ $(step)
