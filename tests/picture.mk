# The picture in the README.

.PHONY: picture

picture: $(PROGRAM) ## record Django and make docs/flame-graph.png anew (as root)
	PYSPYBPF_BUILD=$(abspath $(BUILD)) /usr/bin/python3 -B tests/picture.py docs/flame-graph.png
