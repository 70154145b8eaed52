package juju

import (
	"bytes"
	"context"
	"encoding/json"
)

// Relation is a relation's ID, such as "peers:0".
type Relation string

// Bag is what one unit or application has written to a relation. Others see a
// write only after the hook has succeeded. Writing an empty value deletes its key.
type Bag map[string]string

// Relations lists the relations of an endpoint.
func Relations(ctx context.Context, endpoint string) ([]Relation, error) {
	return ask[[]Relation](ctx, "relation-ids", endpoint)
}

// Units lists the other units whose relation-joined hook has run here.
func (r Relation) Units(ctx context.Context) ([]string, error) {
	return ask[[]string](ctx, "relation-list", "-r", string(r))
}

// UnitBag reads a unit's bag.
func (r Relation) UnitBag(ctx context.Context, unit string) (Bag, error) {
	return ask[Bag](ctx, "relation-get", "-r", string(r), "-", unit)
}

// ApplicationBag reads an application's bag.
func (r Relation) ApplicationBag(ctx context.Context, application string) (Bag, error) {
	return ask[Bag](ctx, "relation-get", "-r", string(r), "--app", "-", application)
}

// SetUnitBag writes to this unit's bag.
func (r Relation) SetUnitBag(ctx context.Context, bag Bag) error { return r.set(ctx, bag) }

// SetApplicationBag writes to this application's bag, which only its leader may.
func (r Relation) SetApplicationBag(ctx context.Context, bag Bag) error {
	return r.set(ctx, bag, "--app")
}

func (r Relation) set(ctx context.Context, bag Bag, flags ...string) error {
	encoded, _ := json.Marshal(bag) // Strings always encode.
	_, err := run(ctx, bytes.NewReader(encoded), "relation-set", append(flags, "-r", string(r), "--file", "-")...)
	return err
}
