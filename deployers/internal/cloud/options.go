package cloud

import (
	"errors"
	"net/netip"
	"net/url"
	"time"

	"github.com/kubetest/kubetest/deployers"
)

const optionPoll = "poll-interval"

// Options lists the settings that every cloud has.
func Options() []deployers.Option {
	return []deployers.Option{
		{Key: "endpoint", Check: IsURL, Help: "the URL of the cloud's API, in place of the public one"},
		{Key: "ssh-from", Check: areRanges, Help: "the IPv4 ranges that may reach the nodes by SSH, comma-separated (default: none)"},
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

func areRanges(value string) error {
	for _, item := range (deployers.Options{"": value}).List("") {
		switch prefix, err := netip.ParsePrefix(item); {
		case err != nil || !prefix.Addr().Is4():
			return errors.New("want IPv4 ranges such as 203.0.113.7/32")
		case prefix.Bits() < 8:
			return errors.New("that opens SSH to the world; want a /8 or narrower")
		}
	}
	return nil
}

func isInterval(value string) error {
	if d, err := time.ParseDuration(value); err != nil || d < time.Millisecond || d > time.Minute {
		return errors.New("want a duration from 1ms to 1m")
	}
	return nil
}
