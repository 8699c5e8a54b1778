package loadbalancer

import cloudprovider "k8s.io/cloud-provider"

// balancerCloud is a cloud that has balancers and nothing else.
type balancerCloud struct{ balancers cloudprovider.LoadBalancer }

func (c balancerCloud) LoadBalancer() (cloudprovider.LoadBalancer, bool) { return c.balancers, true }

func (balancerCloud) Initialize(cloudprovider.ControllerClientBuilder, <-chan struct{}) {}

func (balancerCloud) Instances() (cloudprovider.Instances, bool)     { return nil, false }
func (balancerCloud) InstancesV2() (cloudprovider.InstancesV2, bool) { return nil, false }
func (balancerCloud) Zones() (cloudprovider.Zones, bool)             { return nil, false }
func (balancerCloud) Clusters() (cloudprovider.Clusters, bool)       { return nil, false }
func (balancerCloud) Routes() (cloudprovider.Routes, bool)           { return nil, false }
func (balancerCloud) ProviderName() string                           { return "kubetest" }
func (balancerCloud) HasClusterID() bool                             { return true }
