// A docker-machine plug-in for tests, on Go's own net/rpc and encoding/gob.
// The name that it is installed under can make it misbehave as it starts.
package main

import (
	"encoding/gob"
	"fmt"
	"net"
	"net/http"
	"net/rpc"
	"os"
	"time"

	"example.org/harbour/mcnflag"
	"example.org/harbour/rpcdriver"
)

var installedAs = os.Getenv("MACHINE_PLUGIN_DRIVER_NAME")

var heartbeats = make(chan bool)

func (d *Driver) Heartbeat(_, _ *struct{}) error {
	heartbeats <- true
	d.heartbeats.Add(1)
	return nil
}

func main() {
	if os.Getenv("MACHINE_PLUGIN_TOKEN") != "42" {
		fmt.Fprintln(os.Stderr, "This is a plug-in.")
		os.Exit(1)
	}
	service := "RPCServerDriver"
	switch installedAs {
	case "crashing":
		panic("no harbour here")
	case "hanging":
		time.Sleep(time.Hour)
	case "chatty":
		fmt.Println("Usage: chatty [options]")
	}
	if installedAs == "old" {
		service = "RpcServerDriver"
		gob.RegisterName("*rpcdriver.RpcFlags", new(rpcdriver.RPCFlags))
	} else {
		gob.Register(new(rpcdriver.RPCFlags))
	}
	gob.Register(new(mcnflag.StringFlag))
	gob.Register(new(mcnflag.IntFlag))
	gob.Register(new(mcnflag.BoolFlag))
	gob.Register(new(mcnflag.StringSliceFlag))
	must(rpc.RegisterName(service, new(Driver)))
	rpc.HandleHTTP()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	fmt.Println(listener.Addr())
	go http.Serve(listener, nil)
	for {
		select {
		case <-heartbeats:
		case <-time.After(10 * time.Second):
			os.Exit(1)
		}
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
