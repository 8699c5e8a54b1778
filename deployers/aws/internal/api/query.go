package api

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// Request is a call of the Query protocol whose reply is an Out. Its type is named
// after the action, with V2 added for the second API of load balancing. Its fields
// are named after the parameters unless a query tag says otherwise, and zero
// fields are not sent.
type Request[Out any] interface {
	service() service
	reply() Out
}

// None is the reply of a call that only succeeds or fails.
type None struct{}

// returns is embedded, through its service's type, in each request.
type returns[Out any] struct{}

func (returns[Out]) reply() (out Out) { return out }

// Do makes a call.
func Do[Out any](ctx context.Context, c Client, request Request[Out]) (Out, error) {
	return call[Out](ctx, c, request.service(), encode(request))
}

// Page is one reply to a listing call. The services differ in what they call its parts.
type Page[T any] struct {
	Lists []struct {
		Items   []T `xml:"item"`
		Members []T `xml:"member"`
	} `xml:",any"`
	NextToken  string `xml:"nextToken"`
	NextMarker string
	Marker     string
}

// List returns the page that starts at token, and the token of the next if there is one.
func List[T any](ctx context.Context, c Client, request Request[Page[T]], token string) (items []T, next string, err error) {
	form, s := encode(request), request.service()
	if token != "" && s.name == "ec2" {
		form.Set("NextToken", token)
	} else if token != "" {
		form.Set("Marker", token)
	}
	page, err := call[Page[T]](ctx, c, s, form)
	for _, list := range page.Lists {
		items = append(append(items, list.Items...), list.Members...)
	}
	return items, cmp.Or(page.NextToken, page.NextMarker, page.Marker), err
}

// Presign returns a URL that makes one call, for whoever gets it within life.
func Presign[Out any](ctx context.Context, c Client, request Request[Out], life time.Duration) (string, error) {
	credentials, err := c.Config.Credentials.Retrieve(ctx)
	if err != nil {
		return "", fmt.Errorf("get credentials: %w", err)
	}
	form, s := encode(request), request.service()
	form.Set("X-Amz-Expires", strconv.Itoa(int(life.Seconds())))
	endpoint, region := c.endpoint(ctx, s)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint+"?"+form.Encode(), nil)
	if err != nil {
		return "", err
	}
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, credentials, req, digest(""), s.name, region, time.Now())
	return signed, err
}

func call[Out any](ctx context.Context, c Client, s service, form url.Values) (out Out, err error) {
	action := form.Get("Action")
	status, body, err := c.post(ctx, s, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, form.Encode())
	if err != nil {
		return out, fmt.Errorf("%s: %w", action, err)
	}
	if status != http.StatusOK {
		return out, refusal(action, status, body)
	}
	// EC2's reply is the root element. The other services wrap theirs in one more.
	var root struct {
		XMLName          xml.Name
		ResponseMetadata struct{}
		Result           Out `xml:",any"`
	}
	if err = xml.Unmarshal(body, &root); err == nil && s.name == "ec2" {
		err = xml.Unmarshal(body, &out)
	} else {
		out = root.Result
	}
	// Another server's page must not pass for an empty list.
	if err != nil || root.XMLName.Local != action+"Response" {
		return out, fmt.Errorf("%s: the reply is not one of AWS's: %.200q", action, body)
	}
	return out, nil
}

func refusal(action string, status int, body []byte) error {
	type detail struct{ Code, Message string }
	var reply struct {
		EC2   detail `xml:"Errors>Error"`
		Other detail `xml:"Error"`
	}
	_ = xml.Unmarshal(body, &reply) // a proxy's refusal has no code
	found := cmp.Or(reply.EC2, reply.Other, detail{http.StatusText(status), fmt.Sprintf("%.200q", body)})
	return &Error{Action: action, Code: found.Code, Message: found.Message, Status: status}
}

func encode[Out any](request Request[Out]) url.Values {
	value, s := reflect.ValueOf(request), request.service()
	form := url.Values{"Action": {strings.TrimSuffix(value.Type().Name(), "V2")}, "Version": {s.version}}
	list := ".member."
	if s.name == "ec2" {
		list = "."
	}
	flatten(form, "", list, value)
	return form
}

// flatten adds a value's leaves to form, under names such as Filter.1.Value.2.
func flatten(form url.Values, name, list string, value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		flatten(form, name, list, value.Elem())
	case reflect.Slice:
		for i := range value.Len() {
			flatten(form, name+list+strconv.Itoa(i+1), list, value.Index(i))
		}
	case reflect.Struct:
		for i := range value.NumField() {
			if field := value.Type().Field(i); !value.Field(i).IsZero() {
				flatten(form, strings.TrimPrefix(name+"."+cmp.Or(field.Tag.Get("query"), field.Name), "."), list, value.Field(i))
			}
		}
	default:
		form.Set(name, fmt.Sprint(value))
	}
}
