# shellcheck shell=bash
# The versions of the programs that tools.sh fetches, and where their makers
# publish them.

kubernetes_version=1.34.3
helm_version=4.2.0
prometheus_version=2.42.0

# conda_package NAME prints the conda-forge package that holds a program.
conda_package() {
	case $1 in
	kubectl) echo "kubernetes-client=$kubernetes_version" ;;
	kubelet | kube-proxy) echo "kubernetes-node=$kubernetes_version" ;;
	kube-*) echo "kubernetes-server=$kubernetes_version" ;;
	helm) echo "kubernetes-helm=$helm_version" ;;
	esac
}

# download_release NAME leaves the program in the current folder.
download_release() {
	local arch url
	arch=$(go env GOHOSTARCH)
	case $1 in
	kube*)
		url=https://dl.k8s.io/release/v$kubernetes_version/bin/linux/$arch/$1
		download_checked "$url" "$url.sha256"
		;;
	helm)
		url=https://get.helm.sh/helm-v$helm_version-linux-$arch.tar.gz
		download_checked "$url" "$url.sha256sum"
		tar -xf "${url##*/}" --strip-components=1 "linux-$arch/helm"
		;;
	promtool)
		url=https://github.com/prometheus/prometheus/releases/download/v$prometheus_version/prometheus-$prometheus_version.linux-$arch.tar.gz
		download_checked "$url" "${url%/*}/sha256sums.txt"
		tar -xf "${url##*/}" --strip-components=1 --wildcards '*/promtool'
		;;
	esac
}

# download_checked URL SUMS_URL takes the checksum from the line of SUMS_URL
# that names the file, or from a line that names none.
download_checked() {
	local file=${1##*/} sum
	{ download "$1" "$file" && download "$2" sums; } ||
		die "cannot download $1: put the program on PATH, or install micromamba, and run this again"
	sum=$(awk -v file="$file" 'NF == 1 || $2 == file { print $1 }' sums)
	sha256sum --check --status <<<"$sum  $file" || die "cannot trust $1: it does not match the checksum at $2"
}
