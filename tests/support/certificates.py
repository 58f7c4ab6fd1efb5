import subprocess


def make_certificate(key, certificate, host="localhost"):
    """Writes a new key, and a certificate for loopback that it has signed itself."""
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=127.0.0.1"
    names = ["-addext", f"subjectAltName=IP:127.0.0.1,DNS:{host}"]
    subprocess.run([*make.split(), *names, "-keyout", key, "-out", certificate], check=True, capture_output=True)
