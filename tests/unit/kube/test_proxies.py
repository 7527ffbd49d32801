"""The cases that need a name or an address that is not ours. test_same_cluster_as_helm.py has the others."""

from reckoner_ng.kube import proxies
from tests.unit.builders import table


@table(
    "host, no_proxy, is_direct",
    {
        "the name": ("api.corp.test", "API.corp.test", True),
        "a parent": ("api.corp.test", "x, corp.test", True),
        "a name that only ends alike": ("mycorp.test", "corp.test", False),
        "a leading dot takes subdomains": ("api.corp.test", ".corp.test", True),
        "a leading dot leaves the name itself": ("corp.test", ".corp.test,*.corp.test", False),
        "a wildcard": ("api.corp.test", "*.corp.test", True),
        "a star among others": ("api.corp.test", "a,*", True),
        "the default port": ("api.corp.test", "corp.test:443", True),
        "another port": ("api.corp.test:6443", "corp.test:443", False),
        "a range": ("10.1.2.3:6443", "10.9.9.9/8", True),
        "outside a range": ("11.1.2.3", "10.0.0.0/8,fd00::/8,not/a-range", False),
        "a name is not looked up for a range": ("api.corp.test", "0.0.0.0/0", False),
        "an IPv6 range": ("[fd00::1]:6443", "fd00::/8", True),
        "an IPv6 address, spelt otherwise": ("[fd00::1]", "fd00:0::1", True),
        "an IPv6 address with its port": ("[fd00::1]:6443", "[fd00::1]:6443", True),
        "empty entries": ("api.corp.test.", ",, ,:443", False),
        "localhost": ("localhost:6443", "", True),
        "IPv6 loopback": ("[::1]:6443", "", True),
        "a name that looks like loopback": ("127.corp.test", "", False),
    },
)
def test_no_proxy(host, no_proxy, is_direct):
    chosen = proxies.choose(f"https://{host}", "", {"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": no_proxy})
    assert chosen == ("" if is_direct else "http://proxy.test:3128")
