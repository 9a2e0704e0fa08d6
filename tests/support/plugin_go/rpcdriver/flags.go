// Package rpcdriver has the name that libmachine's flag values have on the wire.
package rpcdriver

type Options interface{ Get(name string) any }

type RPCFlags struct{ Values map[string]any }

func (flags RPCFlags) Get(name string) any { return flags.Values[name] }
