#!/usr/bin/env bash
# Builds the guest that tests the snap: Debian with real snapd and AppArmor.
# Prints the folder that holds its kernel, initrd and disk. Needs root.
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/../../scripts/lib.sh"

suite=trixie
image=$DNSFLOOR_CACHE/snap-guest-$(sha256sum "$0" | cut -c 1-12)

install_debian() {
	local packages=(systemd systemd-sysv udev dbus kmod snapd apparmor squashfs-tools
		linux-image-cloud-amd64 tiny-initramfs iproute2 procps curl jq bash-completion
		libuv1t64 liblz4-1 libsqlite3-0)
	quietly mmdebstrap --variant=apt --include="${packages[*]}" "$suite" guest "$1"
	echo guest >guest/etc/hostname
	echo "127.0.0.1 localhost guest" >guest/etc/hosts
	# The kernel would otherwise drop the denials that the test looks for.
	echo kernel.printk_ratelimit=0 >guest/etc/sysctl.d/denials.conf
}

# The guest runs /payload/guest.sh from its second disk, then powers off.
add_runner() {
	mkdir guest/payload
	echo "/dev/disk/by-label/payload /payload ext4 ro 0 0" >guest/etc/fstab
	cat >guest/etc/systemd/system/payload.service <<-'UNIT'
		[Unit]
		After=snapd.socket apparmor.service snapd.apparmor.service
		RequiresMountsFor=/payload
		SuccessAction=poweroff-force
		FailureAction=poweroff-force

		[Service]
		ExecStart=/payload/guest.sh
		StandardOutput=file:/dev/ttyS1
		Environment=HOME=/root

		[Install]
		WantedBy=multi-user.target
	UNIT
	mkdir -p guest/etc/systemd/system/multi-user.target.wants
	ln -s ../payload.service guest/etc/systemd/system/multi-user.target.wants/
}

# squash NAME TYPE packs the folder NAME as a snap in the guest's /opt.
squash() {
	mkdir -p "$1/meta"
	printf 'name: %s\nversion: "%s"\ntype: %s\n' "$1" "$3" "$2" >"$1/meta/snap.yaml"
	quietly mksquashfs "$1" "guest/opt/$1.snap" -comp lzo -all-root -no-xattrs
}

# With no store to ask, two stand-ins take the place of the snaps that snapd would fetch.
add_stand_ins() {
	quietly mmdebstrap --variant=extract --include=bash,dash,coreutils,base-files,libc-bin,grep,sed,mawk,util-linux,findutils \
		"$suite" core24 "$1"
	rm -rf core24/dev/* core24/usr/share/{doc,locale,man,info} core24/var/{cache,lib}/apt
	mkdir -p core24/{snap,media,mnt,srv,opt,var/snap,var/lib/snapd,usr/src} core24/usr/lib/{snapd,modules,firmware}
	install -D -m 644 {guest,core24}/usr/share/bash-completion/bash_completion
	ln -s ../lib/snapd/snapctl core24/usr/bin/snapctl
	squash core24 base 24

	mkdir -p snapd/usr/lib/snapd snapd/etc/apparmor.d
	cp guest/usr/lib/snapd/{info,complete.sh,etelpmoc.sh} snapd/usr/lib/snapd/
	cp guest/etc/apparmor.d/usr.lib.snapd.snap-confine* snapd/etc/apparmor.d/
	squash snapd snapd "$(sed -n 's/^VERSION=//p' guest/usr/lib/snapd/info)"
}

build() {
	[[ -d $image ]] && return
	((EUID == 0)) || die "cannot build the guest without root: run this with sudo"
	install_packages mmdebstrap e2fsprogs squashfs-tools debian-archive-keyring
	local mirror
	mirror=$(debian_mirror) || die "cannot build the guest: this machine's apt has no Debian source"
	make_scratch
	cd "$scratch"
	say "Building a Debian $suite guest into $image"
	install_debian "deb $mirror $suite main"
	add_runner
	add_stand_ins "deb $mirror $suite main"
	mkdir image
	cp guest/boot/vmlinuz-* image/kernel
	cp guest/boot/initrd.img-* image/initrd
	quietly mkfs.ext4 -d guest image/disk 3G
	mv image "$image"
}

locked snap-guest build
echo "$image"
