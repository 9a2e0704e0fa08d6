package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"example.org/harbour/mcnflag"
	"example.org/harbour/rpcdriver"
)

// Driver makes machines at the provider in tests/support/plugin.py.
type Driver struct {
	MachineName, StorePath string
	Endpoint, Trouble      string
	// The token is kept in another form than it is given in, as some drivers keep theirs.
	Auth              struct{ Header string }
	Order             map[string]any
	Look              []string
	ID, IPAddress     string
	SSHUser           string
	RootPassword      string
	heartbeats, reads atomic.Int32
}

type nothing = *struct{}

func (d *Driver) GetCreateFlags(_ nothing, reply *[]mcnflag.Flag) error {
	*reply = []mcnflag.Flag{
		mcnflag.StringFlag{Name: "harbour-endpoint", Usage: "URL of the API", EnvVar: "HARBOUR_ENDPOINT"},
		mcnflag.StringFlag{Name: "harbour-api-token", Usage: "Token for the API"},
		mcnflag.StringFlag{Name: "harbour-image", Usage: "Image to boot", Value: "debian-12"},
		mcnflag.IntFlag{Name: "harbour-memory-mb", Usage: "Memory, in MB", Value: 2048},
		mcnflag.BoolFlag{Name: "harbour-backups", Usage: "Back the machine up"},
		mcnflag.StringSliceFlag{Name: "harbour-tags", Usage: "Tags for the machine", Value: []string{"k8s"}},
		mcnflag.StringFlag{Name: "harbour-user-data", Usage: "Path to a file with cloud-init data"},
		mcnflag.StringFlag{Name: "harbour-trouble", Usage: "What goes wrong in Create"},
		mcnflag.StringSliceFlag{Name: "harbour-look", Usage: "Names whose presence is reported to the API"},
	}
	if installedAs == "changed" {
		(*reply)[2] = mcnflag.IntFlag{Name: "harbour-image", Usage: "Number of the image"}
	}
	return nil
}

// SetConfigFromFlags panics unless every flag arrives, with its type.
func (d *Driver) SetConfigFromFlags(given *rpcdriver.Options, _ nothing) error {
	flag := (*given).Get
	d.Endpoint, d.Trouble = flag("harbour-endpoint").(string), flag("harbour-trouble").(string)
	d.Auth.Header = "Bearer " + flag("harbour-api-token").(string)
	d.Look = flag("harbour-look").([]string)
	d.Order = map[string]any{
		"name":    d.MachineName,
		"image":   flag("harbour-image").(string),
		"memory":  flag("harbour-memory-mb").(int),
		"backups": flag("harbour-backups").(bool),
		"tags":    flag("harbour-tags").([]string),
		"swarm":   flag("swarm-master").(bool),
	}
	if path := flag("harbour-user-data").(string); path != "" {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		d.Order["userData"] = string(content)
	}
	if d.Endpoint == "" {
		return errors.New("harbour requires the --harbour-endpoint option")
	}
	return nil
}

func (d *Driver) PreCreateCheck(_, _ nothing) error {
	d.RootPassword = "made-up-by-the-driver"
	present := []string{}
	for _, name := range d.Look {
		if _, err := os.Lstat(name); err == nil {
			present = append(present, name)
		}
	}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	view := map[string]any{"environment": os.Environ(), "present": present, "processes": len(processes)}
	return d.ask("POST", "/check", view, nil)
}

func (d *Driver) Create(_, _ nothing) error {
	fmt.Println("Creating a machine with", d.Auth.Header, "and the password", d.RootPassword)
	if d.Trouble == "early-crash" {
		panic("sunk in the harbour")
	}
	order := maps.Clone(d.Order)
	order["key"] = d.makeKey()
	var made struct{ ID, Address, User string }
	if err := d.ask("POST", "/machines", order, &made); err != nil {
		return err
	}
	d.ID, d.IPAddress, d.SSHUser = made.ID, made.Address, made.User
	fmt.Println("Booting", d.ID)
	switch d.Trouble {
	case "crash":
		for seen := d.reads.Load(); d.reads.Load() < seen+2; {
			time.Sleep(10 * time.Millisecond)
		}
		panic("lost at sea with " + d.Auth.Header)
	case "hang":
		time.Sleep(time.Hour)
	case "slow":
		for d.heartbeats.Load() < 3 {
			time.Sleep(10 * time.Millisecond)
		}
	case "iso":
		return exec.Command("mkisofs", "-version").Run()
	case "clutter":
		must(os.WriteFile(d.inStore("boot.iso"), make([]byte, 8<<20), 0o600))
		must(os.Symlink("/etc/passwd", d.inStore("link")))
	}
	return d.ask("POST", "/machines/"+d.ID+"/boot", nil, nil)
}

func (d *Driver) GetState(_ nothing, reply *int) error {
	if d.Trouble == "iso" {
		return exec.Command("mkisofs", "-version").Run()
	}
	return d.ask("GET", "/machines/"+d.ID, nil, reply)
}

func (d *Driver) Remove(_, _ nothing) error {
	if d.ID == "" {
		return errors.New("invalid machine id")
	}
	if _, err := os.Stat(d.inStore("id_rsa")); err != nil {
		return errors.New("the store has lost its key")
	}
	return d.ask("DELETE", "/machines/"+d.ID, nil, nil)
}

func (d *Driver) DriverName(_ nothing, reply *string) error {
	*reply = "harbour"
	if installedAs == "linode" || installedAs == "azure" {
		*reply = installedAs
	}
	return nil
}

func (d *Driver) GetConfigRaw(_ nothing, reply *[]byte) (err error) {
	*reply, err = json.Marshal(d)
	d.reads.Add(1)
	return err
}

func (d *Driver) SetConfigRaw(data []byte, _ nothing) error { return json.Unmarshal(data, d) }
func (d *Driver) Start(_, _ nothing) error {
	return d.ask("POST", "/machines/"+d.ID+"/start", nil, nil)
}
func (d *Driver) Stop(_, _ nothing) error {
	if d.Trouble == "no-switch" {
		return errors.New("harbour cannot stop a machine")
	}
	return d.ask("POST", "/machines/"+d.ID+"/stop", nil, nil)
}
func (d *Driver) GetVersion(_ nothing, reply *int) error        { *reply = 1; return nil }
func (d *Driver) GetIP(_ nothing, reply *string) error          { *reply = d.IPAddress; return nil }
func (d *Driver) GetSSHHostname(_ nothing, reply *string) error { *reply = d.IPAddress; return nil }
func (d *Driver) GetSSHPort(_ nothing, reply *int) error        { *reply = 22; return nil }
func (d *Driver) GetSSHUsername(_ nothing, reply *string) error { *reply = d.SSHUser; return nil }
func (d *Driver) GetSSHKeyPath(_ nothing, reply *string) error {
	if d.Trouble != "keyless" {
		*reply = d.inStore("id_rsa")
	}
	return nil
}

func (d *Driver) inStore(name string) string {
	return filepath.Join(d.StorePath, "machines", d.MachineName, name)
}

// makeKey expects its folder to be there, as libmachine's drivers do.
func (d *Driver) makeKey() string {
	public, private, err := ed25519.GenerateKey(nil)
	must(err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	must(err)
	must(os.WriteFile(d.inStore("id_rsa"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}), 0o600))
	wire := append([]byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"), public...)
	return "ssh-ed25519 " + base64.StdEncoding.EncodeToString(wire)
}

func (d *Driver) ask(method, path string, body, reply any) error {
	encoded, _ := json.Marshal(body)
	request, err := http.NewRequest(method, d.Endpoint+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", d.Auth.Header)
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(answer.Body)
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", answer.Status, text)
	}
	if reply == nil {
		return nil
	}
	return json.Unmarshal(text, reply)
}
