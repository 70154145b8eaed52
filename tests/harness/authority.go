package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Authority issues a control plane's certificates.
type Authority struct {
	sandbox *Sandbox
	cert    *x509.Certificate
	key     *ecdsa.PrivateKey
	pem     []byte
}

type keyPair struct{ cert, key []byte }

// NewAuthority writes ca.crt, service-account.key, and the apiserver.crt and
// apiserver.key of API servers at these addresses. A sandbox holds at most one.
func (s *Sandbox) NewAuthority(addresses ...net.IP) (*Authority, error) {
	a, err := s.newRoot()
	if err != nil {
		return nil, err
	}
	serving, err := a.serverPair(addresses...)
	if err != nil {
		return nil, err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	for name, data := range map[string][]byte{
		"ca.crt":              a.pem,
		"apiserver.crt":       serving.cert,
		"apiserver.key":       serving.key,
		"service-account.key": signingKey,
	} {
		if _, err := s.WriteFile(name, data); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// Kubeconfig writes a kubeconfig for a user of the server at this URL, and returns its path.
func (a *Authority) Kubeconfig(server, user string, groups ...string) (string, error) {
	pair, err := a.clientPair(user, groups)
	if err != nil {
		return "", err
	}
	config := clientcmdapi.NewConfig()
	config.Clusters["local"] = &clientcmdapi.Cluster{Server: server, CertificateAuthorityData: a.pem}
	config.AuthInfos[user] = &clientcmdapi.AuthInfo{ClientCertificateData: pair.cert, ClientKeyData: pair.key}
	config.Contexts["local"] = &clientcmdapi.Context{Cluster: "local", AuthInfo: user}
	config.CurrentContext = "local"
	data, err := clientcmd.Write(*config)
	if err != nil {
		return "", err
	}
	return a.sandbox.WriteFile(user+".kubeconfig", data)
}

func (s *Sandbox) newRoot() (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	root, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "kubernetes"}, key)
	if err != nil {
		return nil, fmt.Errorf("cannot make a certificate authority: %w", err)
	}
	pem, err := cert.EncodeCertificates(root)
	return &Authority{sandbox: s, cert: root, key: key, pem: pem}, err
}

// serverPair carries the names that an API server has in any cluster.
func (a *Authority) serverPair(addresses ...net.IP) (keyPair, error) {
	return a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "kube-apiserver"},
		DNSNames:    []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "localhost"},
		IPAddresses: append(addresses, net.IPv4(127, 0, 0, 1)),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
}

func (a *Authority) clientPair(user string, groups []string) (keyPair, error) {
	return a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

func (a *Authority) issue(template *x509.Certificate) (keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return keyPair{}, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), a.cert.NotAfter
	template.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return keyPair{}, fmt.Errorf("cannot issue a certificate for %s: %w", template.Subject.CommonName, err)
	}
	certPEM, err := cert.EncodeCertificates(&x509.Certificate{Raw: der})
	if err != nil {
		return keyPair{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return keyPair{cert: certPEM, key: keyPEM}, err
}
