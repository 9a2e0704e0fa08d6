// Package mcnflag has the names that libmachine's flags have on the wire.
package mcnflag

type Flag any

type StringFlag struct{ Name, Usage, EnvVar, Value string }

type BoolFlag struct{ Name, Usage, EnvVar string }

type IntFlag struct {
	Name, Usage, EnvVar string
	Value               int
}

type StringSliceFlag struct {
	Name, Usage, EnvVar string
	Value               []string
}
