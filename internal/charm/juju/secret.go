package juju

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Secret is a secret's ID.
type Secret string

// parseSecret gives one spelling to an ID, which the tools print bare, with a scheme, or with its model too.
func parseSecret(text string) Secret {
	return Secret("secret:" + text[strings.LastIndexAny(text, ":/")+1:])
}

// OwnSecrets lists the secrets that this unit owns.
func OwnSecrets(ctx context.Context) ([]Secret, error) {
	secrets, err := ask[[]Secret](ctx, "secret-ids")
	for i, secret := range secrets {
		secrets[i] = parseSecret(string(secret))
	}
	return secrets, err
}

// Share puts a value in a new secret that only this unit and one other can read.
// The secret is the unit's own, since every peer could read the application's.
func (r Relation) Share(ctx context.Context, unit, key, value string) (Secret, error) {
	// Any user can read a process's arguments, so the value travels in a file.
	dir, err := os.MkdirTemp("", "secret")
	if err != nil {
		return "", fmt.Errorf("cannot make a secret: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file := filepath.Join(dir, key)
	if err := os.WriteFile(file, []byte(value), 0o600); err != nil {
		return "", fmt.Errorf("cannot make a secret: %w", err)
	}

	id, err := run(ctx, nil, "secret-add", "--owner", "unit", key+"#file="+file)
	if err != nil {
		return "", err
	}
	return parseSecret(id), tell(ctx, "secret-grant", "--relation", string(r), "--unit", unit, id)
}

// Get returns one value of the secret's latest revision.
func (s Secret) Get(ctx context.Context, key string) (string, error) {
	content, err := ask[map[string]string](ctx, "secret-get", "--refresh", string(s))
	if err != nil {
		return "", err
	}
	if content[key] == "" {
		return "", fmt.Errorf("the secret has no key %q", key)
	}
	return content[key], nil
}

// Remove deletes a secret that this unit owns.
func (s Secret) Remove(ctx context.Context) error { return tell(ctx, "secret-remove", string(s)) }
