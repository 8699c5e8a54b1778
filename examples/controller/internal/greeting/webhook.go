package greeting

import (
	"cmp"
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "example.com/controller/api/v1"
)

// webhook gives a Greeting a language, and refuses one that the reconciler does not speak.
type webhook struct{}

func (webhook) Default(_ context.Context, greeting *v1.Greeting) error {
	greeting.Spec.Language = cmp.Or(greeting.Spec.Language, "en")
	return nil
}

func (webhook) ValidateCreate(_ context.Context, greeting *v1.Greeting) (admission.Warnings, error) {
	if hellos()[greeting.Spec.Language] == "" {
		return nil, fmt.Errorf("the operator does not speak %q", greeting.Spec.Language)
	}
	return nil, nil
}

func (w webhook) ValidateUpdate(ctx context.Context, _, greeting *v1.Greeting) (admission.Warnings, error) {
	return w.ValidateCreate(ctx, greeting)
}

func (webhook) ValidateDelete(context.Context, *v1.Greeting) (admission.Warnings, error) {
	return nil, nil
}
