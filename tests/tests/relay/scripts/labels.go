// Prints how many labels there are, then makes one with each name given.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"regexp"
	"strings"
)

const labels = "https://api.github.com/repos/acme/web/labels"

var nextPage = regexp.MustCompile(`<([^>]*)>; rel="next"`)

// ask decodes the answer into result, and returns its Link header.
func ask(method, url, body string, result any) string {
	request, _ := http.NewRequest(method, url, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+os.Getenv("GH_TOKEN"))
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		log.Fatal(err)
	}
	defer answer.Body.Close()
	if answer.StatusCode >= 300 || json.NewDecoder(answer.Body).Decode(result) != nil {
		log.Fatal(answer.Status)
	}
	return answer.Header.Get("Link")
}

func main() {
	count := 0
	for next := []string{"", labels + "?per_page=100"}; next != nil; {
		var page []any
		next = nextPage.FindStringSubmatch(ask("GET", next[1], "", &page))
		count += len(page)
	}
	fmt.Println(count)
	for _, name := range os.Args[1:] {
		ask("POST", labels, fmt.Sprintf(`{"name":%q}`, name), new(any))
	}
}
