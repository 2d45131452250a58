package job

// User is one user in one container. Jobs, sessions and evidence are kept apart by it.
type User struct {
	UID       int    `json:"uid"`
	Container string `json:"container,omitempty"`
}

// Account is what bounds are counted by. It is coarser than a User: root in a
// container can be any user there, and a user can make containers.
type Account User

// Account returns the container under a sidecar, and otherwise the uid.
func (u User) Account(sidecar bool) Account {
	if sidecar && u.Container != "" {
		return Account{Container: u.Container}
	}
	return Account{UID: u.UID}
}

// Viewer is who asks. An admin sees and controls everyone's jobs.
type Viewer struct {
	User
	Admin bool
}

// MayUse reports whether the viewer may see and control what belongs to user.
func (v Viewer) MayUse(user User) bool { return v.Admin || v.User == user }
