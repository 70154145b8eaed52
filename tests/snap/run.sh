#!/usr/bin/env bash
# run.sh SNAP boots a guest with no network device, in which guest.sh tests the
# snap under real snapd and AppArmor. The processor is emulated, so it runs anywhere.
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/../../scripts/lib.sh"

limit=30m
here=$root/tests/snap
console=$root/dist/snap-console.log

fill_payload() {
	local tool tools=(etcd kube-apiserver kube-controller-manager)
	"$root/scripts/tools.sh" "${tools[@]}"
	for tool in "${tools[@]}"; do
		cp "$(command -v "$tool")" payload/
	done
	cp "$snap" payload/dnsfloor.snap
	cp "$here"/{guest.sh,kubernetes.sh} "$root/bin/dnsfloor" "$root/cmd/dnsfloor/dnsfloor.service" payload/
	cp "$root/tests/harness/coredns.yaml" payload/
	quietly openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=kubernetes \
		-addext subjectAltName=IP:127.0.0.1 -keyout payload/kubernetes.key -out payload/kubernetes.crt
	quietly mkfs.ext4 -L payload -d payload payload.disk 600M
}

boot() {
	timeout --foreground "$limit" qemu-system-x86_64 -accel tcg -smp 1 -m 2560 -nic none \
		-display none -monitor none -no-reboot -snapshot -serial "file:$console" -serial stdio \
		-drive "if=none,id=root,format=raw,file=$image/disk" -device nvme,drive=root,serial=root \
		-drive if=virtio,format=raw,file=payload.disk \
		-kernel "$image/kernel" -initrd "$image/initrd" \
		-append "root=/dev/nvme0n1 rw console=ttyS0 panic=-1 mitigations=off" </dev/null
}

[[ $(uname -m) == x86_64 ]] || die "cannot test the snap here: the guest is x86-64 and runs this machine's build"
snap=$(realpath "$1")
install_packages qemu-system-x86 openssl
image=$("$here/image.sh")
make_scratch
cd "$scratch"
mkdir -p payload "$root/dist"
fill_payload

say "Booting the guest; its console goes to $console"
boot | tee report
grep -qE '^[0-9]+ passed, 0 failed' report || die "the snap did not pass"
