package classifier

// nativePath turns Git Bash's /c/work into c:/work.
func nativePath(path string) string {
	if len(path) == 2 && path[0] == '/' || len(path) > 2 && path[0] == '/' && path[2] == '/' {
		return path[1:2] + ":/" + path[min(3, len(path)):]
	}
	return path
}
