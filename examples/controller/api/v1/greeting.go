// Package v1 defines the Greeting resource.
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Greeting asks for a ConfigMap of the same name that greets somebody.
type Greeting struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   GreetingSpec   `json:"spec"`
	Status GreetingStatus `json:"status,omitzero"`
}

// GreetingSpec says whom to greet, and how.
type GreetingSpec struct {
	Who string `json:"who"`
	// Language is a code such as "fr". The webhook fills in "en".
	Language string `json:"language,omitempty"`
}

// GreetingStatus says what the ConfigMap holds.
type GreetingStatus struct {
	Message string `json:"message,omitempty"`
}

// GreetingList is a list of Greetings.
type GreetingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Greeting `json:"items"`
}

// AddToScheme registers the types.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Greeting{}, &GreetingList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

// DeepCopyObject implements runtime.Object. A larger project has controller-gen write it.
func (g *Greeting) DeepCopyObject() runtime.Object {
	copied := *g
	g.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

// DeepCopyObject implements runtime.Object.
func (l *GreetingList) DeepCopyObject() runtime.Object {
	copied := &GreetingList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, g := range l.Items {
		copied.Items = append(copied.Items, *g.DeepCopyObject().(*Greeting))
	}
	return copied
}
