package cloud

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/kubetest/kubetest/deployers"
)

// The keys of the options that every cloud has.
const (
	OptionAPIFrom       = "api-from"
	OptionNodePortsFrom = "nodeports-from"
	OptionSSHFrom       = "ssh-from"
	OptionDiskSize      = "disk-size"
	optionPoll          = "poll-interval"
)

// Anywhere is the range of the whole internet.
const Anywhere = "0.0.0.0/0"

// Options lists the settings that every cloud has.
func Options() []deployers.Option {
	return []deployers.Option{
		{Key: "endpoint", Check: IsURL, Help: "the URL of the cloud's API, in place of the public one"},
		{
			Key: OptionAPIFrom, Check: areRanges(0),
			Help: "the IPv4 ranges that may reach the API server, comma-separated; include your own (default: all)",
		},
		{Key: OptionNodePortsFrom, Check: areRanges(0), Help: "the IPv4 ranges that may reach NodePorts, comma-separated (default: none)"},
		{Key: OptionDiskSize, Default: "50", Check: deployers.AtLeast(20), Help: "the size of each machine's disk, in GiB"},
		{Key: OptionSSHFrom, Check: areRanges(8), Help: "the IPv4 ranges that may reach the nodes by SSH, comma-separated (default: none)"},
		{Key: optionPoll, Default: "1s", Check: isInterval, Help: "the shortest pause before the cloud is asked again"},
	}
}

// IsURL accepts the address of an HTTP server.
func IsURL(value string) error {
	if u, err := url.Parse(value); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("want a URL that starts with http:// or https://")
	}
	return nil
}

// areRanges accepts IPv4 ranges whose prefixes have at least some bits.
func areRanges(bits int) func(string) error {
	return func(value string) error {
		for _, item := range (deployers.Options{"": value}).List("") {
			switch prefix, err := netip.ParsePrefix(item); {
			case err != nil || !prefix.Addr().Is4():
				return errors.New("want IPv4 ranges such as 203.0.113.7/32")
			case prefix.Bits() < bits:
				return fmt.Errorf("that opens it to the world; want a /%d or narrower", bits)
			}
		}
		return nil
	}
}

// Ranges returns the ranges in an option, each once and as a cloud would list it.
func Ranges(options deployers.Options, key string) []string {
	ranges := options.List(key)
	for i, item := range ranges {
		if prefix, err := netip.ParsePrefix(item); err == nil {
			ranges[i] = prefix.Masked().String()
		}
	}
	slices.Sort(ranges)
	return slices.Compact(ranges)
}

// APIRanges returns the ranges that may reach the API server from outside.
func APIRanges(options deployers.Options) []string {
	if ranges := Ranges(options, OptionAPIFrom); len(ranges) > 0 {
		return ranges
	}
	return []string{Anywhere}
}

func isInterval(value string) error {
	if d, err := time.ParseDuration(value); err != nil || d < time.Millisecond || d > time.Minute {
		return errors.New("want a duration from 1ms to 1m")
	}
	return nil
}
