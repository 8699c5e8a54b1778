package api

// Instances, and what they are made of.
type (
	Image struct {
		ID           string `xml:"imageId"`
		RootDevice   string `xml:"rootDeviceName"`
		CreationDate string `xml:"creationDate"`
	}
	InstanceType struct {
		VCPUs int `xml:"vCpuInfo>defaultVCpus"`
	}
	Reservation struct {
		Instances []Instance `xml:"instancesSet>item"`
	}
	Instance struct {
		ID             string `xml:"instanceId"`
		Type           string `xml:"instanceType"`
		Lifecycle      string `xml:"instanceLifecycle"` // empty when it is on demand
		State          string `xml:"instanceState>name"`
		StateReason    string `xml:"stateReason>message"`
		Zone           string `xml:"placement>availabilityZone"`
		PublicAddress  string `xml:"ipAddress"`
		Cores          int    `xml:"cpuOptions>coreCount"`
		ThreadsPerCore int    `xml:"cpuOptions>threadsPerCore"`
		Tags           []Tag  `xml:"tagSet>item"`
	}
	Volume struct {
		ID          string `xml:"volumeId"`
		State       string `xml:"status"`
		Attachments []struct {
			Instance string `xml:"instanceId"`
			State    string `xml:"status"`
		} `xml:"attachmentSet>item"`
		Tags []Tag `xml:"tagSet>item"`
	}
	Console struct {
		Base64 string `xml:"output"`
	}
	// NewInterface is a new instance's network interface.
	NewInterface struct {
		DeviceIndex                                   *int
		SubnetId                                      string
		SecurityGroupId                               []string
		AssociatePublicIpAddress, DeleteOnTermination bool
	}
	// NewVolume is a new instance's volume.
	NewVolume struct {
		DeviceName          string
		GiB                 int    `query:"Ebs.VolumeSize"`
		Type                string `query:"Ebs.VolumeType"`
		DeleteOnTermination bool   `query:"Ebs.DeleteOnTermination"`
	}
)

// The calls on instances and volumes.
type (
	DescribeImages struct {
		ec2[Page[Image]]
		ImageId, Owner []string
		Filter         []Filter
	}
	DescribeInstanceTypes struct {
		ec2[Page[InstanceType]]
		InstanceType []string
	}
	RunInstances struct {
		ec2[Reservation]
		ClientToken, ImageId, InstanceType, KeyName, UserData string
		MinCount, MaxCount                                    int
		ShutdownBehavior                                      string `query:"InstanceInitiatedShutdownBehavior"`
		Profile                                               string `query:"IamInstanceProfile.Name"`
		MetadataTokens                                        string `query:"MetadataOptions.HttpTokens"`
		MetadataHops                                          int    `query:"MetadataOptions.HttpPutResponseHopLimit"`
		NetworkInterface                                      []NewInterface
		BlockDeviceMapping                                    []NewVolume
		TagSpecification                                      []TagSpecification
	}
	DescribeInstances struct {
		ec2[Page[Reservation]]
		InstanceId []string
		Filter     []Filter
	}
	StartInstances struct {
		ec2[None]
		InstanceId []string
	}
	StopInstances struct {
		ec2[None]
		InstanceId []string
		Force      bool
	}
	TerminateInstances StartInstances
	GetConsoleOutput   struct {
		ec2[Console]
		InstanceId string
		Latest     bool
	}
	DescribeTags struct {
		ec2[Page[Tag]]
		Filter []Filter
	}
	DeleteTags struct {
		ec2[None]
		ResourceId []string
		Tag        []Tag
	}
	DescribeVolumes struct {
		ec2[Page[Volume]]
		VolumeId []string
		Filter   []Filter
	}
	DetachVolume struct {
		ec2[None]
		VolumeId, InstanceId string
		Force                bool
	}
	DeleteVolume struct {
		ec2[None]
		VolumeId string
	}
)
