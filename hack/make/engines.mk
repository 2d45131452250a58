ENGINES := docker podman kubernetes

.PHONY: test-engines $(ENGINES:%=test-%)

test-engines: $(ENGINES:%=test-%) ## Real Docker, Podman and Kubernetes, in QEMU; needs micromamba and npm

$(ENGINES:%=test-%):
	hack/test-engines $(@:test-%=%)
