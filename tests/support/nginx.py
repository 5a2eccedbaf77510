"""A real nginx in front of the service."""

import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.browser import HOST
from tests.support.programs import AS_ROOT, programs
from tests.support.servers import eventually, process

# By default it puts the upstream's address in the Host header.
KEEP_HOST = "proxy_set_header Host $http_host;"
HIDE_ORIGIN = "proxy_hide_header Referrer-Policy; add_header Referrer-Policy no-referrer always;"


@contextmanager
def nginx(upstream, sites):
    """`sites` gives the further directives for each address, such as https://HOST:PORT."""
    folder, binaries = Path("nginx").resolve(), programs("nginx")
    folder.mkdir()
    certify = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    certify += ["-subj", f"/CN={HOST}", "-keyout", "key.pem", "-out", "certificate.pem"]
    subprocess.run([binaries / "openssl", *certify], cwd=folder, check=True, capture_output=True)
    ports = {address: int(address.rpartition(":")[2]) for address in sites}
    servers = "".join(
        f"""server {{
            listen 127.0.0.1:{ports[address]} {"ssl" * address.startswith("https")};
            location / {{ proxy_pass {upstream}; {directives} }}
        }}"""
        for address, directives in sites.items()
    )
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; {"user root;" * AS_ROOT} events {{}}
        http {{
            access_log off; ssl_certificate certificate.pem; ssl_certificate_key key.pem;
            {"".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            {servers}
        }}"""
    )
    program = binaries.parent / "sbin/nginx"
    with process([program, "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"]):
        for port in ports.values():
            eventually(lambda port=port: socket.create_connection(("127.0.0.1", port)), 20).close()
        yield
