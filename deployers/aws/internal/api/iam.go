package api

type iam[Out any] struct{ returns[Out] }

func (iam[Out]) service() service { return service{"IAM", "iam", "2010-05-08"} }

type sts[Out any] struct{ returns[Out] }

func (sts[Out]) service() service { return service{"STS", "sts", "2011-06-15"} }

// Identities and their rights.
type (
	Caller          struct{ Account, Arn string }
	Role            struct{ RoleName, Arn, Description string }
	InstanceProfile struct {
		InstanceProfileName string
		Roles               []Role `xml:"Roles>member"`
	}
	Evaluation struct {
		EvalActionName, EvalDecision string
		MissingContextValues         []string `xml:"MissingContextValues>member"`
		AllowedByOrganizations       string   `xml:"OrganizationsDecisionDetail>AllowedByOrganizations"`
	}
	ContextEntry struct {
		ContextKeyName, ContextKeyType string
		ContextKeyValues               []string
	}
)

// The calls on identities.
type (
	GetCallerIdentity struct{ sts[Caller] }
	CreateRole        struct {
		iam[None]
		RoleName, Path, Description, AssumeRolePolicyDocument string
		Tags                                                  []Tag
	}
	GetRole struct {
		iam[struct{ Role Role }]
		RoleName string
	}
	ListRoles struct {
		iam[Page[Role]]
		PathPrefix string
	}
	DeleteRole struct {
		iam[None]
		RoleName string
	}
	PutRolePolicy struct {
		iam[None]
		RoleName, PolicyName, PolicyDocument string
	}
	DeleteRolePolicy struct {
		iam[None]
		RoleName, PolicyName string
	}
	CreateInstanceProfile struct {
		iam[None]
		InstanceProfileName, Path string
		Tags                      []Tag
	}
	AddRoleToInstanceProfile struct {
		iam[None]
		InstanceProfileName, RoleName string
	}
	RemoveRoleFromInstanceProfile AddRoleToInstanceProfile
	ListInstanceProfiles          struct {
		iam[Page[InstanceProfile]]
		PathPrefix string
	}
	DeleteInstanceProfile struct {
		iam[None]
		InstanceProfileName string
	}
	SimulatePrincipalPolicy struct {
		iam[Page[Evaluation]]
		PolicySourceArn           string
		ActionNames, ResourceArns []string
		ContextEntries            []ContextEntry
	}
)
