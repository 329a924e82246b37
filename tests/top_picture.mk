# The picture of the live view in the README.

.PHONY: top-picture

top-picture: $(PROGRAM) ## run top over Django and make docs/top.svg anew (as root)
	PYSPYBPF_BUILD=$(abspath $(BUILD)) /usr/bin/python3 -B tests/top_picture.py docs/top.svg
