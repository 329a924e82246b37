"""What `ps` says of a lab."""

import json


def listed(host, *flags):
    """The rows of `ps --json`."""
    assert host.namespace, "call isolate() first"
    result = host.run("ps", "--json", *flags)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
